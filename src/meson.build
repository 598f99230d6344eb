# Each folder is a library that may use only those listed before it.
source_root = include_directories('.')

subdir('base')
subdir('wire')
subdir('brick')
subdir('brick/disk')
subdir('rescue')
subdir('replica')
subdir('wb')
subdir('fs')

options_deps = [replica, jansson]
options = declare_dependency(
  dependencies: options_deps,
  link_with: static_library('options',
    'option_table.c', 'options.c', 'quantity.c',
    dependencies: options_deps))

subdir('net')
subdir('ctl')
subdir('fuse')
subdir('mount')
subdir('server')

executable('mwfs', 'mwfs.c', dependencies: mount, install: true)
executable('mwfs-brick', 'mwfs-brick.c', dependencies: [server, options, systemd], install: true)
executable('mwfsctl', 'mwfsctl.c', dependencies: ctl, install: true)
