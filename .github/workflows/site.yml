# Builds the site from the stored runs. Nothing is measured here, and no secret is needed.
# Once, in the repository's settings: Pages > Source > GitHub Actions.
name: Site

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install -r requirements.txt
      - name: Check the stored runs
        if: github.event_name == 'pull_request' # on main, a damaged run is only left out
        run: rpslab verify
      - name: Import Spare Cores' figures, which are published but never committed
        if: github.event_name != 'pull_request'
        run: |
          scripts/get-spare-cores "$RUNNER_TEMP/spare-cores"
          rpslab import "$RUNNER_TEMP/spare-cores"
      - name: Build the site
        env:
          OWNER: ${{ github.repository_owner }}
          NAME: ${{ github.event.repository.name }}
          REPOSITORY_URL: ${{ github.server_url }}/${{ github.repository }}
        # Only the 404 page and the sitemap use the address. Change it for a custom domain.
        run: SITE_URL="https://$OWNER.github.io/$NAME/" mkdocs build --strict
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  deploy:
    if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
