"""The shape of a bash command decides which of its statuses are failures."""

import pytest

from runthrough.run.bash.probes import BashProbes
from runthrough.run.probing import CannotProbe
from tests.runthrough.run.support import assert_failed, assert_passed, bash, line_of, shown

THIRD_TRY_WORKS = 'try() { echo >>tries; test "$(wc -l <tries)" -ge 3; sh -c "exit $?"; }\n'


@pytest.mark.parametrize(
    "script",
    [
        THIRD_TRY_WORKS + "for i in 1 2 3 4; do try && break; sleep 0; done",
        THIRD_TRY_WORKS + "while true; do try && echo up && { echo done; break; }; done",
        THIRD_TRY_WORKS
        + 'retry() { for i in 1 2 3; do "$@" && return; done; return 1; }\nretry try',
        THIRD_TRY_WORKS + 'while [ "$s" != up ]; do s=$(try && echo up); done',
        THIRD_TRY_WORKS
        + 'for i in 1 2 3; do\ns=$(try && echo up)\nif [ "$s" ]; then break; fi\ndone',
        "for program in nosuch true; do $program && break; done",
        "for f in a b; do [ -f $f ] && break; done",
        "f() { cat nofile && return; echo default; }; f",
        "nosuch --version || echo absent",
        "if nosuch >/dev/null 2>&1; then exit 1; fi",
        "has() { nosuch; }; if has 2>/dev/null; then exit 1; fi",
        "has() { nosuch 2>/dev/null; }; if has; then exit 1; fi",
        "if sh -c 'command -v nosuch'; then exit 1; fi",
        "if [ a -eq 1 ] 2>/dev/null; then exit 1; fi",
        "n=0; ((n = n / 2)); ((n % 2)) || expr 1 - 1",
        "echo '# a' | grep -v '#' | xargs echo",
        "cat <<'EOF'\n$(nosuch)\nEOF",
        'cat <<EOF\n\\$(nosuch) it\'s "$(echo a)" `echo b`\nEOF',
    ],
)
def test_sound_scripts_pass(run, script):
    assert_passed(run(bash(script)))


@pytest.mark.parametrize(
    "script",
    [
        "for i in 1 2; do\ncp nofile x && break # here\nsleep 0\ndone",
        "while true; do\nnosuch && break # here\ndone",
        "until\nnosuch # here\ndo :; done",
        "if false; then :\nelif nosuch; then : # here\nfi",
        "f() {\nnosuch # here\necho ready\n}\nif f; then :; fi",
        'if [ a = "a"]; then :; fi # here',
        "[ $unset = a ] || echo other # here",
        "if (($unset > 1)); then :; fi # here",
        "if true; then\necho a\necho ${{ a }} # here\nfi",
        "f() {\necho $((1 / 0)) # here\n}\nf",
        'echo "$(echo $((1 % 0)))" # here',
        "((n = 1 / 0)) # here",
        "cat >f <<EOF\na\n$(cat nofile) # here\nEOF",
        "cat >f <<EOF\nRun `nosuch` # here\nEOF",
        "echo a |\n  cat nofile | # here\n  cat",
        "grep a nofile | cat # here",
        "f() { cp nofile x && return; }; f # here",
    ],
)
def test_the_command_at_fault_is_blamed_and_stops_the_block(run, script):
    page = bash(script + "\necho went-on")
    result = run(page)
    assert_failed(result, "command-failed")
    assert result.failure.line == line_of(page, "# here")
    assert "went-on" not in result.blocks[0].output


def test_probes_keep_what_the_next_command_sees(run):
    script = """
        sh -c 'exit 3' || echo $? $((1 + 1)); echo last; echo "${_:-none}"
        if false | true; then echo "${PIPESTATUS[@]}"; fi
        if [[ ab =~ (b) ]]; then echo "${BASH_REMATCH[1]}"; fi
    """
    assert_passed(run(bash(script), shown("3 2\nlast\nlast\n1 0\nb")))


def test_a_command_that_cannot_be_probed_says_where_and_why():
    with pytest.raises(CannotProbe, match="line 3: the commands are nested more than 40 deep"):
        BashProbes().added_to("\n\n" + "{ " * 50 + ":" + "; }" * 50)
