rdmasan_library(analysis rdmasan_ledger rdmasan_explain
                FOLDERS engine support rules/common rules/kernel rules/sweep rules/user)
