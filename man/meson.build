install_man('mwfs.8', 'mwfs-brick.8', 'mwfsctl.8')

# For the test that compares the manuals with the programs.
manuals = declare_dependency(
  compile_args: '-DMANUAL_DIRECTORY="@0@"'.format(meson.current_source_dir()))
