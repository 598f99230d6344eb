disk_deps = [wire, jansson, sqlite]
disk = declare_dependency(
  dependencies: disk_deps,
  link_with: static_library('disk',
    'apply.c', 'batch.c', 'chunks.c', 'contents.c', 'database.c', 'descriptor_cache.c',
    'directory.c', 'files.c', 'identity_file.c', 'index.c', 'journal.c', 'look.c', 'mend.c',
    'names.c', 'objects.c', 'places.c', 'query.c', 'segment.c', 'store.c', 'tree.c',
    dependencies: disk_deps))
