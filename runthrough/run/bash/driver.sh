# Usage: bash -m driver.sh JOBS_FOLDER SHIMS_FOLDER JOB_TO_RESUME_AFTER, with a terminal as stderr.
# Each line of standard input names a job N, and the terminals for its stdout and stderr. The driver
# runs N.sh in this very shell, and writes N.env, N.state and, last, N.status.
# It must work under whatever options and IFS the page has set.

runthrough_jobs=$1
runthrough_shims=$2
runthrough_resume=$3
runthrough_last_word=
set --
exec 97<&0 <&2 >/dev/null 2>&1

shopt -s expand_aliases extglob # as at a prompt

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

# With runthrough_awaited, the page is going to wait for a job by name, and may handle its status.
while IFS=' ' builtin read -r -u 97 RUNTHROUGH_JOB runthrough_{stdout,stderr,awaited}; do
    runthrough_job=$runthrough_jobs/$RUNTHROUGH_JOB
    export RUNTHROUGH_JOB RUNTHROUGH_FILES=$runthrough_job
    runthrough_watch_curl
    runthrough_restore "$runthrough_last_word" && : "$_" # This sets $? and $_.
    builtin source "$runthrough_job.sh" 1<>"$runthrough_stdout" 2<>"$runthrough_stderr"
    runthrough_status=$?
    [[ $runthrough_awaited ]] || runthrough_collect
    runthrough_save_state || :
    builtin echo "$runthrough_status" >|"$runthrough_job.status"
done
