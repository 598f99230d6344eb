# Each folder is a library that may use only those listed before it.
source_root = include_directories('.')

subdir('base')
subdir('wire')
subdir('brick/disk')
