prefix = get_option('prefix')
is_system_wide = prefix in ['/usr', '/usr/local']
bin = prefix / get_option('bindir')
config = is_system_wide ? '/etc/mwfs' : prefix / get_option('sysconfdir') / 'mwfs'

# mount(8) looks for its helpers only in /sbin.
helpers = is_system_wide ? '/sbin' : get_option('sbindir')
foreach name, program : {'mount.mwfs': 'mwfs', 'mount.fuse.mwfs': 'mwfs',
  'umount.fuse.mwfs': 'mwfsctl'}
  install_symlink(name, pointing_to: bin / program, install_dir: helpers)
endforeach

configure_file(input: 'mwfs-brick@.service.in', output: 'mwfs-brick@.service',
  configuration: {'bin': bin, 'config': config},
  install_dir: get_option('unit_dir'))

# As an example, since an install would overwrite a file in /etc.
install_emptydir(config)
install_data('brick.conf', install_dir: get_option('datadir') / 'doc/mwfs/examples')

completions = get_option('datadir') / 'bash-completion/completions'
install_data('completion.bash', rename: 'mwfs', install_dir: completions)
foreach name : ['mwfs-brick', 'mwfsctl']
  install_symlink(name, pointing_to: 'mwfs', install_dir: completions)
endforeach
