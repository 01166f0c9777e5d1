# Spreads one study over four runners, and merges it.
# Copy it to .github/workflows/, name your benchmark, and say where cargo-fourier comes from.
# Cargo.lock must be committed, or the runners may resolve different dependencies.
name: Feature study

on: workflow_dispatch

permissions:
  contents: read

env:
  BENCH: sort
  DRAWS: 160
  FOURIER_GIT: ${{ vars.FOURIER_GIT }}

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v5
      - run: cargo install --locked --git "$FOURIER_GIT" cargo-fourier
      - env:
          SHARDS: ${{ strategy.job-total }}
        run: cargo fourier --bench "$BENCH" --locked --shard "$SHARD/$SHARDS" --budget "$DRAWS" --out "$RUNNER_TEMP/shards/$SHARD"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shards
          overwrite: true

  merge:
    needs: shard
    # It runs even if a shard failed, and then measures what is missing.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: cargo install --locked --git "$FOURIER_GIT" cargo-fourier
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - run: cargo fourier merge "$RUNNER_TEMP"/shards/* --out "$RUNNER_TEMP/study"
      - run: cargo fourier --bench "$BENCH" --locked --out "$RUNNER_TEMP/study" --markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: study
          path: ${{ runner.temp }}/study
