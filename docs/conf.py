"""`make docs` builds the manual and the reference with this. Nothing here uses the network."""

import os
import sys
from pathlib import Path

# The accelerator's methods have neither annotations nor docstrings.
os.environ["CUDAJIT_NO_SPEEDUPS"] = "1"

import cudajit
import cudajit_bindings.driver

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "cudajit"
release = version = cudajit.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "reference"]
exclude_patterns = ["_build"]

myst_heading_anchors = 4
# Quotes and dashes are often part of a name, as in --use_fast_math.
smartquotes = False

default_role = "py:obj"
add_module_names = False
add_function_parentheses = False
maximum_signature_line_length = 90
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True

html_theme = "furo"
html_title = f"cudajit {release} for CUDA {cudajit_bindings.driver.RELEASE}"
html_static_path = ["_static"]
html_css_files = ["reference.css"]
html_js_files = ["sidebar.js"]
html_show_copyright = False
html_copy_source = False
html_domain_indices = False
