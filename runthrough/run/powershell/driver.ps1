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
    $script:RunthroughBlock = [IO.File]::ReadAllText($file)
    $block = [scriptblock]::Create($RunthroughBlock).Ast.EndBlock
    $rows = @()
    for ($n = 0; $n -lt $block.Statements.Count; $n++) {
        $extent = $block.Statements[$n].Extent
        # The extent of a command that is sent to the background may stop short of its &.
        $end = $extent.EndOffset + [regex]::Match($RunthroughBlock.Substring($extent.EndOffset), '^[ \t]*&').Length
        if ($n -and (Test-RunthroughIsRead $block ($n - 1))) {
            $rows[-1] = $rows[-1] -replace '\d+$', $end
        } else {
            $rows += "$($extent.StartLineNumber) $($extent.StartOffset) $end"
        }
    }
    [IO.File]::WriteAllText($file, ($rows -join "`n"))
}

function Save-RunthroughState {
    $variables = @(foreach ($each in Get-ChildItem env:) { "$($each.Name)=$($each.Value)" })
    [IO.File]::WriteAllText("$RunthroughJob.env", (@($PWD.ProviderPath) + $variables) -join "`0")
    $state = @{ Variables = @{}; Functions = @{}; Processes = @{} }
    foreach ($each in @(Get-Variable -Scope Script) + @(Get-ChildItem function:)) {
        if ($each.Name -in $RunthroughBuiltIn -or $each.Name -like 'Runthrough*' -or $each.Module) { continue }
        $first = $each.Value
        if ($first -is [array] -and $first.Count) { $first = $first[0] }
        if ($each.CommandType) { $state.Functions[$each.Name] = $each.Definition }
        # A copy of a process has no methods, and reading all its properties may hang.
        elseif ($first -is [Diagnostics.Process]) { $state.Processes[$each.Name] = $each.Value.Id }
        else { $state.Variables[$each.Name] = $each.Value }
    }
    $state | Export-Clixml -Depth 4 -LiteralPath "$RunthroughJob.state"
}

function Restore-RunthroughState($job) {
    $folder, $variables = [IO.File]::ReadAllText("$job.env") -split "`0"
    Set-Location -LiteralPath $folder
    $variables | ForEach-Object { [Environment]::SetEnvironmentVariable(($_ -split '=')[0], ($_ -split '=', 2)[1]) }
    $state = Import-Clixml -LiteralPath "$job.state"
    $state.Variables.GetEnumerator() | ForEach-Object { Set-Variable $_.Key $_.Value -Scope Script }
    foreach ($name in $state.Processes.Keys) {
        Set-Variable $name (Get-Process -Id $state.Processes[$name] -ErrorAction Ignore) -Scope Script
    }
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
    $cmdlet = if ($record.InvocationInfo.MyCommand.CommandType -eq 'Cmdlet') { "$($record.InvocationInfo.MyCommand): " }
    [Console]::Error.WriteLine($cmdlet + $record.Exception.Message)
}

function Read-RunthroughJob {
    while (-not ($name = $RunthroughReader.ReadLine())) { [Threading.Thread]::Sleep(5) }
    $name
}

# The host's own would ask the terminal where its cursor is. On Windows, the answers are in N.in.
function Read-Host($Prompt, [switch]$AsSecureString, [switch]$MaskInput) {
    if ($Prompt) { [Console]::Error.Write("$(@($Prompt) + $args): ") }
    if (-not $script:RunthroughKeyboard) {
        $source = if (Test-Path -LiteralPath "$RunthroughJob.in") { "$RunthroughJob.in" } else { '/dev/tty' }
        $script:RunthroughKeyboard = New-Object IO.StreamReader ([IO.File]::Open($source, 'Open', 'Read', 'ReadWrite'))
    }
    $answer = "$($script:RunthroughKeyboard.ReadLine())"
    if ($AsSecureString) { ConvertTo-SecureString $answer -AsPlainText -Force } else { $answer }
}

# Only Windows has execution policies, and elsewhere the cmdlet refuses to set one.
if ($IsLinux -or $IsMacOS) { function Set-ExecutionPolicy {} }

$RunthroughReader = New-Object IO.StreamReader ([IO.File]::Open($RunthroughQueue, 'Open', 'Read', 'ReadWrite'))
. (Join-Path $PSScriptRoot 'probes.ps1')
. (Join-Path $PSScriptRoot 'background.ps1')
# Changing PATH must not hide curl's answers.
foreach ($RunthroughCurl in Get-Item "$RunthroughJobs/../shims/curl*" -ErrorAction Ignore) {
    Set-Alias $RunthroughCurl.Name $RunthroughCurl.FullName
}

$RunthroughBuiltIn = @(Get-Variable; Get-ChildItem function:).Name +
    'LASTEXITCODE', 'ErrorActionPreference', '_', 'PSItem', 'foreach', 'switch', 'Matches'
if ($RunthroughResume) { Restore-RunthroughState (Join-Path $RunthroughJobs $RunthroughResume) }

while ($env:RUNTHROUGH_JOB = Read-RunthroughJob) {
    $RunthroughJob = Join-Path $RunthroughJobs $env:RUNTHROUGH_JOB
    $RunthroughCode = [IO.File]::ReadAllText("$RunthroughJob.ps1")
    if ($RunthroughCode -match 'PSNativeCommandUseErrorActionPreference') { $RunthroughCatchesPrograms = $true }
    [IO.File]::WriteAllText("$RunthroughJob.ps1", (Add-RunthroughProbes $RunthroughCode), [Text.Encoding]::UTF8)
    $PSNativeCommandUseErrorActionPreference = $true
    # In 5.1, a program's redirected stderr counts as errors. Its exit code is judged instead.
    $RunthroughRedirects = $PSVersionTable.PSVersion.Major -le 5 -and $RunthroughCode -match '[2*]>'
    $ErrorActionPreference = if ($RunthroughRedirects) { 'Continue' } else { 'Stop' }
    $global:LASTEXITCODE = 0
    $script:RunthroughKeyboard = $null
    $global:RunthroughTested = $false
    try {
        . "$RunthroughJob.ps1" | Out-Default
        # Only `exit` with a code makes $? false here.
        $RunthroughStatus = if ($? -and $global:RunthroughTested) { 0 } else { $global:LASTEXITCODE }
    } catch {
        Show-RunthroughError $_
        $RunthroughStatus = if ($global:LASTEXITCODE) { $global:LASTEXITCODE } else { 1 }
        if ($_.InvocationInfo.ScriptName -eq "$RunthroughJob.ps1") {
            $RunthroughStatus = "$RunthroughStatus $($_.InvocationInfo.ScriptLineNumber)"
        }
    }
    $ErrorActionPreference = 'SilentlyContinue'
    Save-RunthroughBackground
    Save-RunthroughState
    [IO.File]::WriteAllText("$RunthroughJob.status", "$RunthroughStatus`n")
}
