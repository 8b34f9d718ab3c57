@echo off
rem Usage: driver.bat [JOB_TO_RESUME_AFTER], in the jobs' folder.
rem Reads a job's name N from standard input, calls N.bat here with N.in as input, and writes N.out,
rem N.err, N.vars, N.cwd and, last, N.status. initial.vars holds the variables before any job.
rem chcp would swallow the first job if it could read standard input.
chcp 65001 <nul >nul
set >"%~dp0initial.vars"
if "%1"=="" goto next
for /f "usebackq delims=" %%v in ("%~dp0%1.vars") do set "%%v"
for /f "usebackq delims=" %%d in ("%~dp0%1.cwd") do cd /d "%%d"

:next
set RUNTHROUGH_JOB=
set /p RUNTHROUGH_JOB=
if not defined RUNTHROUGH_JOB exit
set RUNTHROUGH_STOP=
rem This clears the error level, which most built-in commands leave as it was.
type nul
call "%~dp0%RUNTHROUGH_JOB%.bat" <"%~dp0%RUNTHROUGH_JOB%.in" >"%~dp0%RUNTHROUGH_JOB%.out" 2>"%~dp0%RUNTHROUGH_JOB%.err"
@set RUNTHROUGH_STATUS=%errorlevel%
@echo off
set >"%~dp0%RUNTHROUGH_JOB%.vars"
cd >"%~dp0%RUNTHROUGH_JOB%.cwd"
>"%~dp0%RUNTHROUGH_JOB%.status" echo %RUNTHROUGH_STATUS%
goto next
