# Learning how each of a page's commands ended. Every error stops a job, except in a statement whose
# result the page looks at. What is put into the code also has to work in a background job's process.

$RunthroughStrict = '$ErrorActionPreference = ''Stop''; $PSNativeCommandUseErrorActionPreference = $true; '
$RunthroughLenient = '$ErrorActionPreference = ''Continue''; $PSNativeCommandUseErrorActionPreference = $false; ' +
    '$global:RunthroughTested = $true; '
$RunthroughTests = '\|\||\$\?|LASTEXITCODE'
# Their status is an answer, so before && they are a condition. So is any whose errors are thrown away.
$RunthroughQuestion = '(^|\|)\s*(where\.exe|which|findstr|grep|test|git\s+diff\s[^|]*--(quiet|exit-code))(\s[^|]*)?$|[2*]>\s*\$null'
$RunthroughIsCommand = { $args[0] -is [Management.Automation.Language.CommandAst] }

# Whether the statement starts by looking at one of these variables.
function Test-RunthroughReads($statement, $names) {
    if ($statement.Clauses) { $statement = if ($statement.Condition) { $statement.Condition } else { $statement.Clauses[0].Item1 } }
    elseif ($statement.GetType().Name -eq 'WhileStatementAst') { $statement = $statement.Condition }
    elseif ($statement.Body) { return $false }
    [bool]$statement.Find({ $args[0].VariablePath.UserPath -in $names }, $false)
}

# Whether what follows statement N of the block looks at its result.
function Test-RunthroughIsRead($block, $n) {
    $names = '?', 'LASTEXITCODE', 'global:LASTEXITCODE'
    for ($n++; $n -lt $block.Statements.Count; $n++) {
        if (Test-RunthroughReads $block.Statements[$n] $names) { return $true }
        if ($block.Statements[$n].Extent.Text -notmatch '^((Start-Sleep|sleep|Write-\w+|echo)\b[^|&]*|\$\w+\+\+)$') { return $false }
        $names = 'LASTEXITCODE', 'global:LASTEXITCODE'  # which a cmdlet leaves alone
    }
    $block.Parent -is [Management.Automation.Language.LoopStatementAst] -and
        $block.Parent.Condition -and (Test-RunthroughReads $block.Parent.Condition $names)
}

# Whether it calls a script that tests results itself. Only that script's exit code is judged.
function Test-RunthroughCallsCarefulScript($statement) {
    foreach ($command in $statement.FindAll($RunthroughIsCommand, $false)) {
        $name = $command.GetCommandName()
        if ($name -like '*.ps1' -and (Get-Content -Raw -LiteralPath $name -ErrorAction Ignore) -match $RunthroughTests) { return $true }
    }
    $false
}

# Adds to $probes, by offset, what goes around statement N of the block.
function Add-RunthroughStatementProbes($probes, $block, $n) {
    $statement = $block.Statements[$n]
    $start, $end = $statement.Extent.StartOffset, $statement.Extent.EndOffset
    $chain = if ($statement.Right) { $statement.Right } else { $statement }
    $first = $chain
    $isHandled = $false
    $handled = @()
    while ($first.LhsPipelineChain) {
        if ($isHandled) { $handled += $first.RhsPipeline }
        $isHandled = $isHandled -or "$($first.Operator)" -eq 'OrOr'
        $first = $first.LhsPipelineChain
    }
    if ($isHandled) { $handled += $first }
    $isRead = Test-RunthroughIsRead $block $n
    $asks = $first -ne $chain -and -not $isHandled -and $first.Extent.Text -match $RunthroughQuestion
    $callsScript = $statement.Extent.Text -match '\.ps1'
    $isLenient = $isRead -or $isHandled -or $asks -or ($callsScript -and (Test-RunthroughCallsCarefulScript $statement))
    if (-not (Test-RunthroughReads $statement '?')) {  # which setting a mode would change
        $probes[$start] += if ($isLenient) { $RunthroughLenient } else { $RunthroughStrict }
    }
    # At the prompt, an error such as an unknown command ends only its own pipeline.
    $pagesTry = $block
    while ($pagesTry -and -not ($pagesTry.Parent.CatchClauses -and $pagesTry.Parent.Body -eq $pagesTry)) { $pagesTry = $pagesTry.Parent }
    $goOn = ' } catch { Write-Error -ErrorRecord $_ -ErrorAction Continue }'
    if ($isRead) {
        if ($pagesTry) { return }
        # $LASTEXITCODE says nothing of a program that did not start, so only $? can handle that.
        $reader = if ($n + 1 -lt $block.Statements.Count) { $block.Statements[$n + 1] } else { $block.Parent.Condition }
        $probes[$start] += 'try { '
        $probes[$end] += if (Test-RunthroughReads $reader '?') { $goOn } else { ' } catch { throw }' }
    } elseif ($asks) {
        $probes[$first.Extent.EndOffset] += ' && $(' + $RunthroughStrict + ')'
    } elseif ($isHandled -and -not $chain.Background) {
        foreach ($each in $handled | Where-Object { -not $pagesTry }) {
            $probes[$each.Extent.StartOffset] += '$(try { '
            $probes[$each.Extent.EndOffset] += $goOn + ')'
        }
        $probes[$end] += '; if (-not $?) { throw ''The last command of the list failed.'' }'
    } elseif ($callsScript) {
        $probes[$end] += '; if (-not $? -and $LASTEXITCODE) { throw "The script exited with $LASTEXITCODE." }'
    }
}

# The code with a mode set before each statement. Most code needs none.
function Add-RunthroughProbes([string]$code) {
    if ($code -notmatch "$RunthroughTests|&&|\b(if|while|until|catch)\b|\.ps1") { return $code }
    $errors = $null
    $tree = [Management.Automation.Language.Parser]::ParseInput($code, [ref]$null, [ref]$errors)
    if ($errors) { return $code }
    $probes = @{}
    foreach ($node in $tree.FindAll({ $true }, $true)) {
        $kind = $node.GetType().Name
        $conditions = if ($kind -eq 'IfStatementAst') { $node.Clauses.Item1 } elseif ($kind -match 'While|Until') { $node.Condition }
        foreach ($each in $conditions) {
            if (-not $each.Find($RunthroughIsCommand, $false) -or (Test-RunthroughReads $each '?')) { continue }
            $probes[$each.Extent.StartOffset] += '$(' + $RunthroughLenient
            $probes[$each.Extent.EndOffset] = ')' + $probes[$each.Extent.EndOffset]
        }
        if ($kind -eq 'CatchClauseAst') {
            # A reader's `catch` does not see a program's exit code, unless the page has asked for that.
            $unseen = 'if ($_.FullyQualifiedErrorId -like ''ProgramExited*'') { throw }; '
            $probes[$node.Body.Extent.StartOffset + 1] += $(if (-not $RunthroughCatchesPrograms) { $unseen }) + '$global:RunthroughTested = $true; '
        }
        if ($kind -notin 'NamedBlockAst', 'StatementBlockAst') { continue }
        # In "$(one command)", the mode of the statement around it holds.
        if ($node.Parent.SubExpression -and $node.Extent.Text -notmatch $RunthroughTests) { continue }
        for ($n = 0; $n -lt $node.Statements.Count; $n++) {
            $statement = $node.Statements[$n]
            if (-not $statement.Find($RunthroughIsCommand, $false)) { continue }
            if ($statement.GetType().Name -in 'PipelineAst', 'PipelineChainAst', 'AssignmentStatementAst') {
                Add-RunthroughStatementProbes $probes $node $n
            } elseif ($statement.GetType().Name -in 'ForEachStatementAst', 'ReturnStatementAst' -and -not (Test-RunthroughReads $statement '?')) {
                $probes[$statement.Extent.StartOffset] += $RunthroughStrict
            }
        }
    }
    $offsets = [int[]]@($probes.Keys)
    [Array]::Sort($offsets)
    [Array]::Reverse($offsets)
    foreach ($offset in $offsets) { $code = $code.Insert($offset, $probes[$offset]) }
    $code
}
