# Fails a pull request that makes some feature combination slower.
# Copy it to .github/workflows/, name your benchmark, and say where cargo-fourier comes from.
name: Feature performance

on: pull_request

permissions:
  contents: read

env:
  BENCH: sort
  FOURIER_GIT: ${{ vars.FOURIER_GIT }}

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: cargo install --locked --git "$FOURIER_GIT" cargo-fourier
      # Builds of the base serve every push to this pull request.
      - uses: actions/cache@v4
        with:
          path: target/fourier
          key: fourier-${{ runner.os }}-${{ github.event.pull_request.base.sha }}
      - name: Compare with the base
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: cargo fourier check --bench "$BENCH" --base "$BASE" --annotations --summary "$GITHUB_STEP_SUMMARY"
