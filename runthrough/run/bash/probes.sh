# The functions that the probes call. probes.py puts the calls among a page's commands, and
# statuses.py explains each MEANING and COMPLAINT. These must work under whatever options and IFS
# the page has set. RUNTHROUGH_TESTED is set inside a function whose caller tests its status.

runthrough_last=0
runthrough_disowned=" "
runthrough_running=() # by process id: a background job's parent, meaning, line and files

# Usage: runthrough_counts STATUS MEANING. It succeeds if that status is a failure.
runthrough_counts() {
    case $2:$1 in
    *:0 | *:141 | none:* | attempt:*) return 1 ;; # 141: a reader such as `head` has closed the pipe
    above_one:1) : >>"$RUNTHROUGH_FILES.asked" && return 1 ;;
    job:129 | job:13[07] | job:143 | answer:129 | answer:13[07] | answer:143) return 1 ;;
    answer:*) [[ ! -e $RUNTHROUGH_FILES.asked ]] ;;
    esac
}

# Usage: runthrough_fail STATUS LINE
runthrough_fail() { builtin echo "$1 $2" >>"$RUNTHROUGH_FILES.failed"; }

# Usage: runthrough_judge LINE:MEANING:COMPLAINT... "$_", after a pipeline, with one argument for
# each of its commands. It fails if the job must stop.
runthrough_judge() {
    local runthrough_statuses=("$?" "${PIPESTATUS[@]}") runthrough_n
    runthrough_last=${runthrough_statuses[0]} runthrough_reached=
    [[ ${RUNTHROUGH_TESTED-} == handled ]] && return 0
    [[ $* == *:attempt:* ]] && runthrough_attempt=
    # After a loop or an `if`, PIPESTATUS is of the last thing that it ran, which may be its condition.
    (($# > 2)) || runthrough_statuses[1]=$runthrough_last
    for ((runthrough_n = 1; runthrough_n < $#; runthrough_n++)); do
        runthrough_judge_one "${runthrough_statuses[runthrough_n]}" "${!runthrough_n}" $(($# - runthrough_n - 1))
    done
    runthrough_watch_curl
    # This keeps a loop from waiting for ever for a server that has died.
    [[ ${runthrough_running[*]-} && ! ${runthrough_awaited-} ]] && runthrough_collect
    [[ ! -e $RUNTHROUGH_FILES.failed ]]
}

# Usage: runthrough_judge_one STATUS LINE:MEANING:COMPLAINT COMMANDS_AFTER_IT_IN_THE_PIPELINE
runthrough_judge_one() {
    local runthrough_line=${2%%:*} runthrough_rule=${2#*:}
    case $runthrough_rule:$1 in
    *:syntax:[01]) ;;
    *:syntax:* | *:not_found:12[67])
        runthrough_fail "$1" "$runthrough_line"
        return
        ;;
    esac
    [[ ${RUNTHROUGH_TESTED-} ]] && return
    case $runthrough_rule:$1 in
    attempt:*:0 | attempt:*:141) ;;
    attempt:*) runthrough_attempt=${runthrough_attempt:-$1 $runthrough_line} ;;
    *:gave_up:*)
        [[ ${runthrough_attempt-} ]] && runthrough_fail "${runthrough_attempt% *}" "${runthrough_attempt#* }"
        runthrough_attempt=
        ;;
    *)
        runthrough_counts "$1" "${runthrough_rule%:*}" || return
        (($3 > 0)) && runthrough_lost_reader "$1" && return
        runthrough_fail "$1" "$runthrough_line"
        ;;
    esac
}

# Usage: runthrough_leaving STATUS LINE, before `exit` or `return` with a status other than 0.
runthrough_leaving() { [[ ${RUNTHROUGH_TESTED-} ]] || runthrough_fail "$1" "$2"; }

# Usage: runthrough_reached LINE, before a command with an expansion that may fail. It keeps `$?`.
runthrough_reached() {
    local runthrough_one=$?
    runthrough_reached=$1
    return "$runthrough_one"
}

# A job that ends without having called this was abandoned, because an expansion failed.
runthrough_finished() { runthrough_finished=1; }

# Usage: runthrough_ending FIRST_LINE
runthrough_ending() {
    [[ ${runthrough_finished-} ]] || runthrough_fail 1 "${runthrough_reached:-$1}"
    runthrough_finished= runthrough_reached=
}

# Usage: runthrough_lost_reader STATUS. Not every writer dies of SIGPIPE when `head` has enough.
runthrough_lost_reader() {
    case $1 in
    23 | 120) return ;;                                   # curl's and Python's
    1) [[ -e $RUNTHROUGH_FILES.piped ]] && return ;; # see sitecustomize.py
    esac
    builtin printf '\a' >/dev/tty # This returns once all earlier output is logged: see console.py.
    case $(<"$RUNTHROUGH_FILES.err") in
    *[Bb]roken\ [Pp]ipe* | *EPIPE* | *"by signal 13"*) return 0 ;;
    esac
    return 1
}

# This follows a condition that does not hold.
runthrough_answered() {
    local runthrough_one=$?
    : >>"$RUNTHROUGH_FILES.asked"
    return "$runthrough_one"
}

runthrough_restore() { return "$runthrough_last"; }

# Usage: runthrough_started LINE MEANING, after a command with `&`.
runthrough_started() {
    runthrough_running[$!]="$BASHPID $2 $1 $RUNTHROUGH_FILES"
    builtin echo $! >>"$RUNTHROUGH_FILES.pids"
}

# Notes how the background jobs have ended. With an argument, it waits for them all.
runthrough_collect() {
    local IFS=' ' runthrough_pid runthrough_one RUNTHROUGH_FILES
    local runthrough_parent runthrough_meaning runthrough_line
    for runthrough_pid in "${!runthrough_running[@]}"; do
        if [[ $# == 0 || ${runthrough_disowned-} == *" $runthrough_pid "* ]]; then
            builtin kill -0 "$runthrough_pid" && continue
        fi
        builtin read -r runthrough_{parent,meaning,line} RUNTHROUGH_FILES <<<"${runthrough_running[runthrough_pid]}"
        ((runthrough_parent == BASHPID)) || continue # a subshell cannot wait for its parent's jobs
        unset "runthrough_running[runthrough_pid]"
        builtin wait "$runthrough_pid" && continue
        runthrough_one=$?
        runthrough_counts "$runthrough_one" "$runthrough_meaning" || continue
        builtin echo "$runthrough_one $runthrough_line" >>"$RUNTHROUGH_FILES.background"
    done
    return 0
} 2>/dev/null

# A job that the page waits for by name is judged by that `wait`. A bare one forgets every status.
wait() {
    local runthrough_name
    (($#)) || runthrough_collect all
    [[ $# == 0 && $runthrough_disowned != " " ]] && return 0
    for runthrough_name; do
        [[ $runthrough_name != %* ]] || runthrough_name=$(jobs -p "$runthrough_name" 2>/dev/null) || :
        [[ $runthrough_name != +([0-9]) ]] || unset "runthrough_running[runthrough_name]"
    done
    builtin wait "$@"
}

# bash keeps no status of a job that it has let go, so the job is only kept from `wait`.
disown() {
    local runthrough_name
    builtin disown -h "$@" || return
    for runthrough_name in "${@:-%+}"; do
        case $runthrough_name in
        -*h*) return 0 ;;
        -*) runthrough_name=$(jobs -p) ;;
        %*) runthrough_name=$(jobs -p "$runthrough_name") ;;
        esac
        runthrough_disowned+="${runthrough_name//$'\n'/ } "
    done
}

# The probes in a function that the page exports need these.
export -f runthrough_{counts,fail,judge,judge_one,leaving,reached,lost_reader,answered,restore}
