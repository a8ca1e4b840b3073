rdmasan_library(session rdmasan_formats rdmasan_suppressions rdmasan_metrics rdmasan_trace rdmasan_kernel rdmasan_user
                rdmasan_lab)
