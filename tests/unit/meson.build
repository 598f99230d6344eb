# Each name is a program, test_NAME.c, with what it links against.
unit_tests = {
}

foreach name, dependencies : unit_tests
  test(name,
    executable('test_' + name, 'test_' + name + '.c', '../check_main.c',
      include_directories: '..',
      dependencies: [check, dependencies]),
    suite: 'unit', timeout: 120)
endforeach
