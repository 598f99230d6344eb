subdir('unit')
subdir('sim')
subdir('fuzz')
