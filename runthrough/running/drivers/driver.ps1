# Reads a job's name N from the queue file, runs N.ps1 in this very session, and writes N.env,
# N.state and, last, N.status. Written for Windows PowerShell 5.1 as well as 7.
param([string]$RunthroughJobs, [string]$RunthroughQueue, [string]$RunthroughResume)

$ProgressPreference = 'SilentlyContinue'
[Console]::OutputEncoding = New-Object Text.UTF8Encoding $false
if ($PSVersionTable.PSVersion.Major -le 5) {
    # It breaks long lines at the console's width, even in a file.
    $Host.UI.RawUI.BufferSize = New-Object Management.Automation.Host.Size 4096, 3000
}

# Replaces the code in block.txt with one row a statement: its line, first offset and end.
# One that looks at the result of the statement before it shares that one's row.
function Split-RunthroughBlock {
    $file = Join-Path $RunthroughJobs 'block.txt'
    $tree = [scriptblock]::Create([IO.File]::ReadAllText($file)).Ast
    $rows = @()
    foreach ($statement in $tree.EndBlock.Statements) {
        $extent = $statement.Extent
        if ($rows -and (Test-RunthroughReadsStatus $statement)) {
            $rows[-1] = $rows[-1] -replace '\d+$', $extent.EndOffset
        } else {
            $rows += "$($extent.StartLineNumber) $($extent.StartOffset) $($extent.EndOffset)"
        }
    }
    [IO.File]::WriteAllText($file, ($rows -join "`n"))
}

function Save-RunthroughState {
    $variables = @(Get-ChildItem env: | ForEach-Object { "$($_.Name)=$($_.Value)" })
    [IO.File]::WriteAllText("$RunthroughJob.env", (@($PWD.ProviderPath) + $variables) -join "`0")
    $isNew = { $_.Name -notin $RunthroughBuiltIn -and $_.Name -notlike 'Runthrough*' }
    $state = @{ Variables = @{}; Functions = @{} }
    Get-Variable -Scope Script | Where-Object $isNew |
        ForEach-Object { $state.Variables[$_.Name] = $_.Value }
    Get-ChildItem function: | Where-Object $isNew | Where-Object { -not $_.Module } |
        ForEach-Object { $state.Functions[$_.Name] = $_.Definition }
    $state | Export-Clixml -Depth 4 -LiteralPath "$RunthroughJob.state"
}

function Restore-RunthroughState($job) {
    $folder, $variables = [IO.File]::ReadAllText("$job.env") -split "`0"
    Set-Location -LiteralPath $folder
    $variables | ForEach-Object { [Environment]::SetEnvironmentVariable(($_ -split '=')[0], ($_ -split '=', 2)[1]) }
    $state = Import-Clixml -LiteralPath "$job.state"
    $state.Variables.GetEnumerator() | ForEach-Object { Set-Variable $_.Key $_.Value -Scope Script }
    $state.Functions.GetEnumerator() | ForEach-Object { Set-Item "function:script:$($_.Key)" $_.Value }
}

# Prints an error as the console would, and notes the status of a refused web request.
function Show-RunthroughError($record) {
    $response = $record.Exception.Response
    if ($response) {
        $request = @{ url = "$($record.TargetObject.RequestUri)"; status = [int]$response.StatusCode; noticed = $true }
        $row = ($request | ConvertTo-Json -Compress) + "`n"
        [IO.File]::AppendAllText((Join-Path $env:RUNTHROUGH_REQUESTS 'requests.jsonl'), $row)
        [Console]::Out.WriteLine("$($record.ErrorDetails.Message)")
    }
    [Console]::Error.WriteLine($record.Exception.Message)
}

function Read-RunthroughJob {
    while (-not ($name = $RunthroughReader.ReadLine())) { [Threading.Thread]::Sleep(15) }
    if ($name -ne 'exit') { $name }
}

$RunthroughReader = New-Object IO.StreamReader ([IO.File]::Open($RunthroughQueue, 'Open', 'Read', 'ReadWrite'))
. (Join-Path $PSScriptRoot 'probes.ps1')
if ($env:RUNTHROUGH_PRELUDE) { . $env:RUNTHROUGH_PRELUDE }

$RunthroughBuiltIn = @(Get-Variable; Get-ChildItem function:).Name +
    'LASTEXITCODE', 'ErrorActionPreference', '_', 'PSItem', 'foreach', 'switch', 'Matches'
if ($RunthroughResume) { Restore-RunthroughState (Join-Path $RunthroughJobs $RunthroughResume) }

while ($env:RUNTHROUGH_JOB = Read-RunthroughJob) {
    $RunthroughJob = Join-Path $RunthroughJobs $env:RUNTHROUGH_JOB
    $RunthroughCode = [IO.File]::ReadAllText("$RunthroughJob.ps1")
    if ($RunthroughProbed = Add-RunthroughProbes $RunthroughCode) {
        [IO.File]::WriteAllText("$RunthroughJob.ps1", $RunthroughProbed, [Text.Encoding]::UTF8)
    }
    $PSNativeCommandUseErrorActionPreference = $true
    # In 5.1, a program's redirected stderr counts as errors. Its exit code is judged instead.
    $RunthroughRedirects = $PSVersionTable.PSVersion.Major -le 5 -and $RunthroughCode -match '[2*]>'
    $ErrorActionPreference = if ($RunthroughRedirects) { 'Continue' } else { 'Stop' }
    $global:LASTEXITCODE = 0
    try {
        . "$RunthroughJob.ps1" | Out-Default
        $RunthroughStatus = if ($RunthroughProbed) { 0 } else { $global:LASTEXITCODE }
    } catch {
        Show-RunthroughError $_
        $RunthroughStatus = if ($global:LASTEXITCODE) { $global:LASTEXITCODE } else { 1 }
    }
    $ErrorActionPreference = 'SilentlyContinue'
    Save-RunthroughBackground
    Save-RunthroughState
    [IO.File]::WriteAllText("$RunthroughJob.status", "$RunthroughStatus`n")
}
