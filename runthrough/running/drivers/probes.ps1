# Learning how each of a page's commands ended. Every error stops a job, except in a statement whose
# result the page looks at.

$RunthroughStrict = '$ErrorActionPreference = ''Stop''; $PSNativeCommandUseErrorActionPreference = $true; '
$RunthroughLenient = '$ErrorActionPreference = ''Continue''; $PSNativeCommandUseErrorActionPreference = $false; '
$RunthroughStarted = New-Object Collections.ArrayList

# Whether the statement starts by looking at $? or $LASTEXITCODE.
function Test-RunthroughReadsStatus($statement) {
    if ($statement.Clauses) { $statement = if ($statement.Condition) { $statement.Condition } else { $statement.Clauses[0].Item1 } }
    elseif ($statement.Body) { return $false }
    $isStatus = { $args[0].VariablePath.UserPath -in '?', 'LASTEXITCODE', 'global:LASTEXITCODE' }
    [bool]($statement -and $statement.Find($isStatus, $false))
}

# The code with a mode set before each statement, or nothing if it tests no result.
function Add-RunthroughProbes([string]$code) {
    if ($code -notmatch '\|\||&&|\$\?|LASTEXITCODE') { return }
    $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($code, [ref]$null, [ref]$errors)
    if ($errors) { return }
    $isBlock = { $args[0].GetType().Name -in 'NamedBlockAst', 'StatementBlockAst' }
    $probes = @{}
    $testsAny = $false
    foreach ($block in $tree.FindAll($isBlock, $true)) {
        $statements = @($block.Statements)
        for ($n = 0; $n -lt $statements.Count; $n++) {
            $statement = $statements[$n]
            $kind = $statement.GetType().Name
            if ($kind -notin 'PipelineAst', 'PipelineChainAst', 'AssignmentStatementAst') { continue }
            if (-not $statement.Find({ $args[0].GetType().Name -eq 'CommandAst' }, $false)) { continue }
            $isRead = Test-RunthroughReadsStatus $statements[$n + 1]
            $isHandled = [bool]$statement.Find({ "$($args[0].Operator)" -eq 'OrOr' }, $false)
            $chain = if ($statement.Right) { $statement.Right } else { $statement }
            $first = $chain
            while ($first.LhsPipelineChain) { $first = $first.LhsPipelineChain }
            # A command whose errors are thrown away is run only to learn whether it works.
            $asks = $first -ne $chain -and -not $isHandled -and $first.Extent.Text -match '[2*]>\s*\$null'
            $testsAny = $testsAny -or $isRead -or $isHandled -or $asks
            if (-not (Test-RunthroughReadsStatus $statement) -or $statement.Extent.Text -notmatch '\$\?') {
                $mode = if ($isRead -or $isHandled -or $asks) { $RunthroughLenient } else { $RunthroughStrict }
                $probes[$statement.Extent.StartOffset] += $mode
            }
            if ($asks -and -not $isRead) {
                $probes[$first.Extent.EndOffset] += ' && (Set-RunthroughStrict)'
            } elseif ($isHandled -and -not $isRead -and $chain.LhsPipelineChain -and -not $chain.Background) {
                $probes[$statement.Extent.EndOffset] += '; if (-not $?) { throw ''The last command of the list failed.'' }'
            }
        }
    }
    if (-not $testsAny) { return }
    foreach ($offset in $probes.Keys | Sort-Object -Descending) { $code = $code.Insert($offset, $probes[$offset]) }
    $code
}

function Set-RunthroughStrict {
    Set-Variable ErrorActionPreference Stop -Scope 1
    Set-Variable PSNativeCommandUseErrorActionPreference $true -Scope 1
}

# As the cmdlet, but it keeps the process, unless the page asks for that itself.
function Start-Process {
    if ($args -like '-Pass*') { return Microsoft.PowerShell.Management\Start-Process @args }
    $process = Microsoft.PowerShell.Management\Start-Process @args -PassThru
    $null = $process.Handle  # without it, Windows forgets the exit code
    $null = $RunthroughStarted.Add(@{ Process = $process; Files = $RunthroughJob })
}

$PSDefaultParameterValues['Start-Job:InitializationScript'] = { $PSNativeCommandUseErrorActionPreference = $true }

# Writes N.background for each job N that started something which has since failed.
function Save-RunthroughBackground {
    foreach ($job in Get-Job | Where-Object { $_ -notin $RunthroughStarted.Job }) {
        $null = $RunthroughStarted.Add(@{ Job = $job; Files = $RunthroughJob })
    }
    foreach ($each in $RunthroughStarted | Where-Object { -not $_.IsDone }) {
        $status = 0
        if ($each.Process.HasExited) {
            $status = $each.Process.ExitCode
        } elseif ($each.Job.State -in 'Completed', 'Failed') {
            # What a program writes to stderr arrives as errors too.
            $errors = @($each.Job.ChildJobs.Error | Where-Object { $_ -and $_.FullyQualifiedErrorId -notlike 'NativeCommandError*' })
            if ($errors -or $each.Job.State -eq 'Failed') {
                $cause = "$($errors[0])$($each.Job.ChildJobs[0].JobStateInfo.Reason.Message)"
                $status = if ($cause -match 'exit code: (\d+)') { $Matches[1] } else { 1 }
                [IO.File]::WriteAllText("$($each.Files).cause", $cause)
            }
        } else { continue }
        $each.IsDone = $true
        if ($status) { [IO.File]::AppendAllText("$($each.Files).background", "$status`n") }
    }
}
