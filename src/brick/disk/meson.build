disk_deps = [wire, jansson, sqlite]
disk = declare_dependency(
  dependencies: disk_deps,
  link_with: static_library('disk',
    'apply.c', 'batch.c', 'change.c', 'checked_vfs.c', 'chunk.c', 'chunks.c', 'claims.c',
    'conform.c', 'contents.c', 'database.c', 'descriptor_cache.c', 'directory.c', 'early.c',
    'entry.c', 'files.c', 'outline.c',
    'identity_file.c', 'index.c', 'index_file.c', 'journal.c', 'list_changes.c', 'look.c',
    'mend.c', 'names.c', 'objects.c', 'places.c', 'query.c', 'removals.c', 'repair.c', 'scrub.c',
    'seed.c', 'segment.c', 'store.c', 'store_heal.c', 'survey.c', 'take_changes.c', 'tree.c',
    'verify.c', 'wanted.c',
    dependencies: disk_deps))
