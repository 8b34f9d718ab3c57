<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="runthrough run" tests="4" failures="2" errors="0" skipped="1" time="5.235">
    <testcase classname="serve.md" name="linux" file="serve.md" time="2.919">
      <system-out>Ran with bash</system-out>
    </testcase>
    <testcase classname="wrong.md" name="linux" file="wrong.md" time="2.136">
      <failure message="line 70: the page shows `asked` as &quot;nothing&quot;, but it is &quot;/status/200&quot;">wrong.md:70: error [output] linux: the page shows `asked` as "nothing", but it is "/status/200"
  command:
    | curl -s 127.0.0.1:18732/status/200
  output:
    | {"asked": "/status/200"}
  log of the server of line 60:
    | listening on 18732
    | 127.0.0.1 - - [03/Jan/2027 01:42:23] "GET /v2/health/ready HTTP/1.1" 200 -
    | 127.0.0.1 - - [03/Jan/2027 01:42:24] "GET /v2/health/ready HTTP/1.1" 200 -
    | 127.0.0.1 - - [03/Jan/2027 01:42:24] "GET /v2/health/ready HTTP/1.1" 200 -
    | 127.0.0.1 - - [03/Jan/2027 01:42:25] "GET /v2/health/ready HTTP/1.1" 200 -
    | 127.0.0.1 - - [03/Jan/2027 01:42:25] "GET /status/200 HTTP/1.1" 200 -</failure>
      <system-out>Ran with bash</system-out>
    </testcase>
    <testcase classname="tabs.md" name="docker" file="tabs.md" time="0.000">
      <skipped message="no Docker daemon answers this user: sudo systemctl start docker" />
    </testcase>
    <testcase classname="options.md" name="linux" file="options.md" time="0.180">
      <failure message="line 8: the command failed with status 1: mkdir: cannot create directory &#8216;a&#8217;: File exists">options.md:8: error [command-failed] linux: the command failed with status 1: mkdir: cannot create directory &#8216;a&#8217;: File exists
  command:
    | mkdir a
  output:
    | mkdir: cannot create directory &#8216;a&#8217;: File exists</failure>
      <system-out>Ran with bash</system-out>
    </testcase>
  </testsuite>
</testsuites>
