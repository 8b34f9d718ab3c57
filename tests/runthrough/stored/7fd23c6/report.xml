<?xml version='1.0' encoding='us-ascii'?>
<testsuites>
  <testsuite name="runthrough run" tests="6" failures="3" errors="0" skipped="1" time="10.062">
    <testcase classname="serve.md" name="linux" file="serve.md" time="6.969">
      <system-out>Ran with bash</system-out>
    </testcase>
    <testcase classname="wrong.md" name="linux" file="wrong.md" time="2.152">
      <failure message="line 70: the page shows `asked` as &quot;nothing&quot;, but it is &quot;/status/200&quot;">wrong.md:70: error [output] linux: the page shows `asked` as "nothing", but it is "/status/200"
  command:
    | curl -s 127.0.0.1:18732/status/200
  output:
    | {"asked": "/status/200"}
  log of the server of line 60:
    | listening on 18732
    | 127.0.0.1 - - [03/Jan/2027 01:42:35] "GET /v2/health/ready HTTP/1.1" 200 -
    | 127.0.0.1 - - [03/Jan/2027 01:42:35] "GET /v2/health/ready HTTP/1.1" 200 -
    | 127.0.0.1 - - [03/Jan/2027 01:42:36] "GET /v2/health/ready HTTP/1.1" 200 -
    | 127.0.0.1 - - [03/Jan/2027 01:42:36] "GET /v2/health/ready HTTP/1.1" 200 -
    | 127.0.0.1 - - [03/Jan/2027 01:42:36] "GET /status/200 HTTP/1.1" 200 -</failure>
      <system-out>Ran with bash</system-out>
    </testcase>
    <testcase classname="tabs.md" name="docker" file="tabs.md" time="0.000">
      <skipped message="no Docker daemon answers this user: sudo systemctl start docker" />
    </testcase>
    <testcase classname="options.md" name="linux, Option 1" file="options.md" time="0.351">
      <system-out>Ran with bash</system-out>
    </testcase>
    <testcase classname="options.md" name="linux, Option 2" file="options.md" time="0.238">
      <failure message="line 13: the command failed with status 1">options.md:13: error [command-failed] linux, Option 2: the command failed with status 1
  command:
    | test -f a/made</failure>
      <system-out>Ran with bash</system-out>
    </testcase>
    <testcase classname="cells.ipynb" name="linux" file="cells.ipynb" time="0.351">
      <failure message="cell 2, line 3: the command failed with status 1">cells.ipynb:cell 2:3: error [command-failed] linux: the command failed with status 1
  command:
    | false</failure>
      <system-out>Ran with bash</system-out>
    </testcase>
  </testsuite>
</testsuites>
