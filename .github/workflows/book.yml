# To publish, set Settings → Pages → Source to "GitHub Actions" once.
name: Test, build and publish the book

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      pages: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - id: pages  # gives the site's address, from which downloaded notebooks install slb
        uses: actions/configure-pages@v6
        continue-on-error: true  # the checks must also run where Pages is not set up
      - run: bash .ci/run  # leaves the pages and the PDF in _build/html
        env:
          SLB_SITE_URL: ${{ steps.pages.outputs.base_url }}
      - run: make test-binder
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

  deploy:
    if: github.event_name != 'pull_request' && github.ref_name == github.event.repository.default_branch
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    concurrency: pages
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
