add_compile_options(-Og)  # a sweep spends its time waiting for the program
rdmasan_library(sweep rdmasan_analysis rdmasan_lab rdmasan_rdma rdmasan_session rdmasan_trace)
