# Measures the tunings and the servers on an x86 runner and on an Arm one, and hands back the runs.
# docs/x86-and-arm.md says how to start it, and how to commit them.
name: x86 and Arm

on:
  workflow_dispatch:
    inputs:
      chapters:
        description: Chapters to run, with spaces between them. Empty is every tuning
        default: ""
      servers:
        description: Compare the twelve servers too
        type: boolean
        default: true
      profile:
        description: Effort
        type: choice
        options: [quick, smoke]
        default: quick

permissions:
  contents: read

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: x86, runner: ubuntu-24.04 }
          - { name: arm, runner: ubuntu-24.04-arm }
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 240
    env:
      CHAPTERS: ${{ inputs.chapters }}
      PROFILE: ${{ inputs.profile }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install the servers that the runner lacks
        if: inputs.servers && runner.environment == 'github-hosted'
        run: |
          sudo apt-get update
          sudo apt-get install -y python3-venv maven nginx libnginx-mod-http-js pkg-config \
            libh2o-evloop-dev libyajl-dev libssl-dev libwslay-dev zlib1g-dev
          sudo systemctl stop nginx
      # Four vCPUs are two cores on the x86 runner, and four on the Arm one.
      - name: Choose one core for the server and one for its clients
        run: |
          cpus=$(lscpu --parse=cpu,core | awk -F, '!/^#/ && !seen[$2]++ && n++ < 2 { print $1 }')
          echo "CPUS=$(echo "$cpus" | paste -sd,)" >> "$GITHUB_ENV"
      - name: Measure the tunings
        run: |
          read -ra chapters <<< "$CHAPTERS"
          taskset -c "$CPUS" scripts/lab run --profile "$PROFILE" --data "$RUNNER_TEMP/data" \
            --yes --no-site -- "${chapters[@]}"
      - name: Measure the servers
        if: inputs.servers && !cancelled()
        run: |
          taskset -c "$CPUS" scripts/lab run field --profile "$PROFILE" --data "$RUNNER_TEMP/data" \
            --yes --no-site
      - name: Check the runs
        if: ${{ !cancelled() }}
        run: scripts/lab verify --data "$RUNNER_TEMP/data"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: runs-${{ matrix.name }}
          path: ${{ runner.temp }}/data/runs
          if-no-files-found: error
