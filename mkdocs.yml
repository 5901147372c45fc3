site_name: rpslab
site_description: Which Linux HTTP tunings matter, by how much, and why.
site_url: !ENV [SITE_URL, ""]
use_directory_urls: false # so that site/index.html also opens with no web server

# There is no `nav`: the rpslab plugin makes it from notebooks/ and docs/. It replays each notebook
# with papermill, and has mkdocs-jupyter render the cells.
plugins:
  - search
  - offline # so that search works from a file too
  - rpslab

theme:
  name: material
  font: false # nothing is loaded from another host
  logo: assets/logo.svg
  favicon: assets/logo.svg
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      toggle: { icon: material/weather-night, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      toggle: { icon: material/weather-sunny, name: Switch to light mode }

extra:
  repository: !ENV [REPOSITORY_URL, ""] # not `repo_url`, with which every page would call GitHub
  polyfills: [assets/iframe-worker.js]

extra_css: [assets/site.css, assets/figures.css]
extra_javascript:
  - assets/charts.js
  - assets/explorer.js
  - assets/flame.js
  - assets/prices.js
  - assets/settings.js
  - assets/tables.js

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.details
  - pymdownx.highlight: { pygments_lang_class: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

validation:
  anchors: warn
  unrecognized_links: warn
