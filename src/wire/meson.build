wire_deps = [base, xxhash]
wire = declare_dependency(
  dependencies: wire_deps,
  link_with: static_library('wire',
    'address_book.c',
    'answer.c', 'attributes.c', 'block.c', 'codec.c', 'ledger.c', 'message.c', 'record.c',
    'frame.c', 'greeting.c', 'identity.c', 'message_codec.c', 'position_set.c', 'preamble.c',
    'lock.c', 'tenants.c',
    dependencies: wire_deps))
