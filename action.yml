name: Runthrough
description: Checks and runs the commands in Markdown walkthroughs.

inputs:
  paths:
    description: Pages and folders, separated by spaces, or one on each line.
    default: .
  run:
    description: With `false`, the pages are only checked.
    default: "true"
  strict:
    description: With `true`, a warning fails the job, and so does a block that is skipped though no directive says so.
    default: "false"
  ask-programs:
    description: With `true`, the programs that earlier steps installed judge the pages' commands.
    default: "false"
  ask-hub:
    description: With `true`, the check compares each command with its model's config on the hub.
    default: "false"
  on-host:
    description: With `true`, the pages run without the sandbox, and can change whatever the job can.
    default: "false"
  stand-ins:
    description: With `true`, the real programs run on tiny stand-ins for the hub's models.
    default: "false"
  routes:
    description: Run only these routes.
    default: ""
  require:
    description: Fail if one of these routes, or any for `all`, cannot run.
    default: ""
  shard:
    description: One share of the routes, such as 1/3.
    default: ""
  jobs:
    description: How many routes run at a time.
    default: "1"
  changed-since:
    description: Run only the pages that changes since this Git ref affect.
    default: ""
  extras:
    description: With `engine`, specserve is installed too.
    default: ""

runs:
  using: composite
  # Inputs reach the shell as variables, never as part of a script.
  steps:
    - name: Install Runthrough
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
        STAND_INS: ${{ inputs.stand-ins }}
      run: |
        if [ "$STAND_INS" = true ]; then EXTRAS="stand-ins${EXTRAS:+,$EXTRAS}"; fi
        python -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"
    - name: Install Wine
      if: runner.os == 'Linux' && (contains(inputs.require, 'windows') || contains(inputs.require, 'all'))
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq --no-install-recommends wine wine64 gcc-mingw-w64-x86-64-win32
    - name: Install slirp4netns
      if: runner.os == 'Linux' && inputs.jobs != '1' && inputs.on-host != 'true'
      shell: bash
      run: |
        # Without it, routes that name the same port take turns.
        command -v slirp4netns || { sudo apt-get update -qq && sudo apt-get install -y -qq slirp4netns; } || true
    - name: Install bubblewrap
      if: runner.os == 'Linux' && (inputs.run != 'false' || inputs.ask-programs == 'true') && inputs.on-host != 'true'
      shell: bash
      run: |
        # Where this fails, the next step says what to do.
        if ! command -v bwrap >/dev/null; then
          sudo apt-get update -qq && sudo apt-get install -y -qq --no-install-recommends bubblewrap || exit 0
        fi
        # Ubuntu 24.04 denies bubblewrap its user namespace. The setting is for the whole machine,
        # so it is changed only on a runner that GitHub discards after the job.
        setting=kernel.apparmor_restrict_unprivileged_userns
        if [ "$(sysctl -n "$setting" 2>/dev/null)" = 1 ] && ! bwrap --unshare-all --ro-bind / / true; then
          if [ "$RUNNER_ENVIRONMENT" = github-hosted ]; then
            sudo sysctl -w "$setting=0" || true
          else
            echo "::warning::The sandbox needs this on the runner: sudo sysctl -w $setting=0"
          fi
        fi
    - name: Test the pages
      # Pages would inherit Git Bash's PATH and variables. The line below is valid in both shells.
      shell: ${{ runner.os == 'Windows' && 'cmd' || 'bash' }}
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_RUN: ${{ inputs.run }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_ASK_PROGRAMS: ${{ inputs.ask-programs }}
        INPUT_ASK_HUB: ${{ inputs.ask-hub }}
        INPUT_ON_HOST: ${{ inputs.on-host }}
        RUNTHROUGH_STAND_INS: ${{ inputs.stand-ins }}
        INPUT_ROUTES: ${{ inputs.routes }}
        INPUT_REQUIRE: ${{ inputs.require }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_CHANGED_SINCE: ${{ inputs.changed-since }}
      run: python -P -c "import os, runpy; runpy.run_path(os.environ['GITHUB_ACTION_PATH'] + '/scripts/action.py', run_name='__main__')"
