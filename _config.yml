title: Switching Latent Bandits
author: ""
copyright: ""
only_build_toc_files: true
exclude_patterns: [".*", assignments, benchmarks, slb, tests]

execute:
  execute_notebooks: cache  # book/_ext/execution.py starts a new cache when slb changes
  exclude_patterns: [book/assignments/*, book/assignments/*/*]  # their blanks are the student's
  timeout: 600
  raise_on_error: true
  show_tb: true
  stderr_output: error

parse:
  myst_enable_extensions: [amsmath, colon_fence, dollarmath, html_image]

# book/_ext/binder.py fills these in from the repository that is being built.
repository:
  url: ""
launch_buttons:
  notebook_interface: jupyterlab

sphinx:
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.autosummary, sphinx.ext.napoleon, sphinx.ext.viewcode]
  local_extensions:
    _ext.api: book
    _ext.binder: book
    _ext.downloads: book
    _ext.execution: book
    _ext.figures: book
    _ext.links: book
    _ext.numbering: book
    _ext.search: book
    _ext.sources: book
    _ext.theme: book
  recursive_update: true
  config:
    project: Switching Latent Bandits
    language: en
    myst_heading_anchors: 3
    # With no kernel behind the page, show each widget's HTML copy and load no widget scripts.
    nb_mime_priority_overrides: [[html, text/html, 0]]
    nb_merge_streams: true
    # The excluded methods are how the parts of slb talk to a reward law, and may change.
    autodoc_default_options:
      members: true
      exclude-members: from_document, likelihoods, likelihoods_by_outcome, read, sample, to_document, uncoded
    autodoc_member_order: bysource
    autodoc_typehints: none  # the docstrings give shapes, and the source is one click away
    autodoc_preserve_defaults: true
    autosummary_generate: false
    default_role: code
    napoleon_custom_sections: [[Attributes, params_style]]
    napoleon_use_param: false  # otherwise "arms, rewards" has its description twice
    napoleon_use_rtype: false
    toc_object_entries_show_parents: hide
    copybutton_exclude: .linenos, .gp, .go
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js, search.js, mathjax-lines.js]
    mathjax_path: https://cdn.jsdelivr.net/npm/mathjax@4.1.3/tex-chtml.js
    mathjax3_config:  # Sphinx's name, for version 4 too
      output: {displayOverflow: linebreak}
      options: {menuOptions: {settings: {enrich: false, assistiveMml: true}}}
    html_show_copyright: false
    html_context:
      default_mode: auto
    html_theme_options:
      navbar_persistent: []  # the sidebar already has a search field
      footer_content_items: []
