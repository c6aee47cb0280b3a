complete --keep-order --exclusive --command zklock --arguments "(_ZKLOCK_COMPLETE=fish zklock -- (commandline --current-process --tokenize --cut-at-cursor) (commandline --current-token))"
