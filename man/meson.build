install_man('mwfs.8', 'mwfs-brick.8', 'mwfsctl.8')
foreach helper : ['mount.mwfs', 'mount.fuse.mwfs', 'umount.fuse.mwfs']
  install_symlink(helper + '.8', pointing_to: 'mwfs.8', install_dir: get_option('mandir') / 'man8')
endforeach

# For the test that compares the manuals with the programs.
manuals = declare_dependency(
  compile_args: '-DMANUAL_DIRECTORY="@0@"'.format(meson.current_source_dir()))
