@rem Usage: call probe.bat LINE, or call probe.bat tested, after a command of a page.
@rem Leaves its status in RUNTHROUGH_NO if it failed. Unless the page tests that, the job stops.
@set RUNTHROUGH_NO=%errorlevel%
@if "%RUNTHROUGH_NO%"=="0" set RUNTHROUGH_NO=%RUNTHROUGH_BAD%
@set RUNTHROUGH_BAD=
@set RUNTHROUGH_PIPED=
@if defined RUNTHROUGH_STARTED >>"%~dp0%RUNTHROUGH_JOB%.started" echo %1
@set RUNTHROUGH_STARTED=
@if not defined RUNTHROUGH_NO exit /b 0
@if "%1"=="tested" exit /b 0
@>>"%~dp0%RUNTHROUGH_JOB%.failed" echo %RUNTHROUGH_NO% %1
@set RUNTHROUGH_STOP=1
