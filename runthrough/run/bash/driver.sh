# Usage: bash driver.sh JOBS_FOLDER TERMINAL_DESCRIPTOR SHIMS_FOLDER [JOB_TO_RESUME_AFTER]
# Reads a job's name N from standard input, runs N.sh in this very shell, and writes N.out, N.err,
# N.env, N.state and, last, N.status. N.failed has the status and the line of each command that
# failed, N.background of each that failed in the background, and N.pids the ids of those.
# It must work under whatever options and IFS the page has set.

runthrough_jobs=$1
runthrough_tty=$2
runthrough_shims=$3
runthrough_resume=$4
set --
exec 97<&0 </dev/null

# As at a prompt: aliases, and job control.
shopt -s expand_aliases extglob
set -m

source "${BASH_SOURCE%/*}/probes.sh"

# Changing PATH must not hide curl's answers.
runthrough_watch_curl() {
    [[ ! -x ${runthrough_shims-}/curl ]] || builtin hash -p "$runthrough_shims/curl" curl || :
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
export -f runthrough_watch_curl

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
