pippin_folder(USES edits tuning)
