rescue_deps = [disk]
rescue = declare_dependency(
  dependencies: rescue_deps,
  link_with: static_library('rescue',
    'audit.c', 'describe.c', 'history.c', 'recovery.c', 'salvage.c', 'survivor.c',
    dependencies: rescue_deps))
