# Learning how the processes and jobs that a page leaves in the background have ended.

$RunthroughStarted = New-Object Collections.ArrayList
$RunthroughNewJobs = New-Object Collections.ArrayList

# As the cmdlet, but it keeps the process, unless the page looks at its exit code itself.
function Start-Process {
    $passesOn = [bool]($args -like '-Pass*')
    $also = if ($passesOn) { @{} } else { @{ PassThru = $true } }
    $process = Microsoft.PowerShell.Management\Start-Process @args @also
    $null = $process.Handle  # without it, Windows forgets the exit code
    if (-not ($passesOn -and $RunthroughBlock -match '\bExitCode\b')) {
        $null = $RunthroughStarted.Add(@{ Process = $process; Files = $RunthroughJob })
    }
    if ($passesOn) { $process }
}

# A job is kept from its start, since the page may remove it, and its state says whether it failed.
# What its programs write to stderr arrives as errors too, and must not stop the page.
$PSDefaultParameterValues['Start-*Job:OutVariable'] = '+global:RunthroughNewJobs'
$PSDefaultParameterValues['Receive-Job:ErrorAction'] = 'Continue'
if ($PSVersionTable.PSVersion.Major -gt 5) {
    # A default that is a script block is called, and gives the value.
    $PSDefaultParameterValues['Start-*Job:InitializationScript'] = { [scriptblock]::Create($RunthroughStrict) }
}

# Writes N.background for each job N that started something which has since failed.
function Save-RunthroughBackground {
    foreach ($job in @($global:RunthroughNewJobs) + @(Get-Job)) {
        if ($job -in $RunthroughStarted.Job) { continue }
        $isRead = $RunthroughBlock -match '\.State\b'
        $null = $RunthroughStarted.Add(@{ Job = $job; Files = $RunthroughJob; IsDone = $isRead })
    }
    $global:RunthroughNewJobs = New-Object Collections.ArrayList
    foreach ($each in $RunthroughStarted) {
        $status = 0
        if ($each.IsDone) { continue }
        if ($each.Process.HasExited) {
            $status = $each.Process.ExitCode
        } elseif ($each.Job.State -in 'Completed', 'Failed') {
            $errors = @($each.Job.ChildJobs.Error | Where-Object { $_ -and $_.FullyQualifiedErrorId -notlike 'NativeCommandError*' })
            if ($each.Job.State -eq 'Failed' -or ($errors -and $PSVersionTable.PSVersion.Major -le 5)) {
                $cause = "$($errors[0])$($each.Job.ChildJobs.JobStateInfo.Reason.Message)$($each.Job.JobStateInfo.Reason.Message)"
                $status = if ($cause -match 'exit code: (\d+)') { $Matches[1] } else { 1 }
                [IO.File]::WriteAllText("$($each.Files).cause", $cause)
            }
        } else { continue }
        $each.IsDone = $true
        if ($status) { [IO.File]::AppendAllText("$($each.Files).background", "$status`n") }
    }
}
