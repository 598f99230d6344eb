options_deps = [replica, jansson]
options = declare_dependency(
  dependencies: options_deps,
  link_with: static_library('options',
    'option_table.c', 'options.c', 'quantity.c',
    dependencies: options_deps))
