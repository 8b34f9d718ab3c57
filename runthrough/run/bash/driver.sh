# Usage: bash driver.sh JOBS_FOLDER TERMINAL_DESCRIPTOR SHIMS_FOLDER [JOB_TO_RESUME_AFTER]
# Reads a job's name N from standard input, runs N.sh in this very shell, and writes N.out, N.err,
# N.env, N.state and, last, N.status. N.failed has the status and the line of each command that
# failed, N.background of each that failed in the background, and N.pids the ids of those.
# It must work under whatever options and IFS the page has set.

runthrough_jobs=$1
runthrough_tty=$2
runthrough_shims=$3
runthrough_resume=$4
runthrough_last=0
runthrough_disowned=" "
runthrough_running=() # by process id: a background job's parent, kind, line and files
set --
exec 97<&0 </dev/null

# As at a prompt: aliases, and job control.
shopt -s expand_aliases extglob
set -m

# Usage: runthrough_counts STATUS KIND. Succeeds if that is a failure.
runthrough_counts() {
    case $2:$1 in
    *:0 | *:141) return 1 ;;               # 141: a reader such as `head` has closed the pipe
    n:1) : >>"$RUNTHROUGH_FILES.asked" && return 1 ;; # 1 is a normal result of this command
    [wc]:129 | [wc]:13[07] | [wc]:143) return 1 ;; # `wait`, for a job that the page has ended
    c:*) [[ ! -e $RUNTHROUGH_FILES.asked ]] ;; # it may only pass on a condition's answer
    p:*) return 1 ;;                       # its own probes judge it
    esac
}

runthrough_fail() {
    [[ ${RUNTHROUGH_TESTED-} ]] || builtin echo "$1 $2" >>"$RUNTHROUGH_FILES.failed"
}

# Usage: runthrough_judge LINE KINDS, after a pipeline. Fails if the job must stop.
runthrough_judge() {
    local runthrough_all=("$?" "${PIPESTATUS[@]}") runthrough_n runthrough_one
    runthrough_last=${runthrough_all[0]}
    [[ ${RUNTHROUGH_TESTED-} ]] && return 0
    # After a loop or an `if`, PIPESTATUS is of the last thing that it ran, which may be its condition.
    ((${#2} > 1)) || runthrough_all=("$runthrough_last" "$runthrough_last")
    for ((runthrough_n = 1; runthrough_n < ${#runthrough_all[@]}; runthrough_n++)); do
        runthrough_one=${runthrough_all[runthrough_n]}
        runthrough_counts "$runthrough_one" "${2:runthrough_n-1:1}" || continue
        if ((runthrough_n + 1 < ${#runthrough_all[@]})); then
            runthrough_lost_reader "$runthrough_one" && continue
        fi
        runthrough_fail "$runthrough_one" "$1"
    done
    runthrough_watch_curl
    # So that a loop does not wait for ever for a server that has died.
    [[ ${runthrough_running[*]-} && ! ${runthrough_awaited-} ]] && runthrough_collect
    [[ ! -e $RUNTHROUGH_FILES.failed ]]
}

# Usage: runthrough_lost_reader STATUS. Not every writer dies of SIGPIPE when `head` has enough.
runthrough_lost_reader() {
    case $1 in
    23 | 120) return ;;                                   # curl's and Python's
    1) [[ -e $RUNTHROUGH_FILES.piped ]] && return ;; # see sitecustomize.py
    esac
    case $(<"$RUNTHROUGH_FILES.err") in
    *[Bb]roken\ [Pp]ipe* | *EPIPE* | *"by signal 13"*) return 0 ;;
    esac
    return 1
}

# After a condition that does not hold.
runthrough_answered() {
    local runthrough_one=$?
    : >>"$RUNTHROUGH_FILES.asked"
    return "$runthrough_one"
}

runthrough_restore() { return "$runthrough_last"; }

# Changing PATH must not hide curl's answers.
runthrough_watch_curl() {
    [[ ! -x ${runthrough_shims-}/curl ]] || builtin hash -p "$runthrough_shims/curl" curl || :
}

# Usage: runthrough_started LINE KIND, after a command with `&`.
runthrough_started() {
    runthrough_running[$!]="$BASHPID $2 $1 $RUNTHROUGH_FILES"
    builtin echo $! >>"$RUNTHROUGH_FILES.pids"
}

# Notes how the background jobs have ended. With an argument, it waits for them all.
runthrough_collect() {
    local IFS=' ' runthrough_pid runthrough_one RUNTHROUGH_FILES
    local runthrough_parent runthrough_kind runthrough_line
    for runthrough_pid in "${!runthrough_running[@]}"; do
        if [[ $# == 0 || ${runthrough_disowned-} == *" $runthrough_pid "* ]]; then
            builtin kill -0 "$runthrough_pid" && continue
        fi
        builtin read -r runthrough_{parent,kind,line} RUNTHROUGH_FILES <<<"${runthrough_running[runthrough_pid]}"
        ((runthrough_parent == BASHPID)) || continue # a subshell cannot wait for its parent's jobs
        unset "runthrough_running[runthrough_pid]"
        builtin wait "$runthrough_pid" && continue
        runthrough_one=$?
        runthrough_counts "$runthrough_one" "$runthrough_kind" || continue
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

runthrough_save_state() {
    local runthrough_name runthrough_names
    {
        mapfile -t runthrough_names <<<"$(compgen -v)"
        for runthrough_name in "${runthrough_names[@]}"; do
            case $runthrough_name in
            BASH* | runthrough_* | _ | *RANDOM | EPOCH* | SECONDS | LINENO | FUNCNAME) ;;
            PIPESTATUS | DIRSTACK | GROUPS | HISTCMD | SHELLOPTS | *UID | PPID) ;;
            *) declare -p "$runthrough_name" ;;
            esac
        done
        declare -f
        alias -p
        builtin printf 'builtin cd %q\n' "$PWD"
    } >|"$runthrough_job.state"
    {
        builtin printf '%s\0' "$PWD"
        mapfile -t runthrough_names <<<"$(compgen -e)"
        for runthrough_name in "${runthrough_names[@]}"; do
            builtin printf '%s=%s\0' "$runthrough_name" "${!runthrough_name-}"
        done
    } >|"$runthrough_job.env"
}

# The probes in a function that the page exports need these.
export -f runthrough_{counts,fail,judge,lost_reader,answered,restore,watch_curl}

if [[ $runthrough_resume ]]; then
    unset $(compgen -e)
    source "$runthrough_jobs/$runthrough_resume.state"
else
    for runthrough_name in {/usr,/usr/local,/opt/homebrew,}/bin/curl; do
        [[ -x $runthrough_name && -x $runthrough_shims/curl ]] || continue
        eval "$runthrough_name() { RUNTHROUGH_CURL=$runthrough_name \"\$runthrough_shims/curl\" \"\$@\"; }"
    done
fi

while IFS=' ' builtin read -r -u 97 RUNTHROUGH_JOB runthrough_wishes; do
    # The page is going to wait for a job by name, and may handle its status then.
    [[ $runthrough_wishes == *awaited* ]] && runthrough_awaited=1 || runthrough_awaited=
    runthrough_job=$runthrough_jobs/$RUNTHROUGH_JOB
    export RUNTHROUGH_JOB RUNTHROUGH_FILES=$runthrough_job
    if [[ $runthrough_wishes == *tty* ]]; then exec <&"$runthrough_tty"; else exec </dev/null; fi
    runthrough_watch_curl
    runthrough_restore && :
    builtin source "$runthrough_job.sh" >>"$runthrough_job.out" 2>>"$runthrough_job.err"
    runthrough_status=$?
    [[ $runthrough_awaited ]] || runthrough_collect
    runthrough_save_state || :
    builtin echo "$runthrough_status" >|"$runthrough_job.status"
done
