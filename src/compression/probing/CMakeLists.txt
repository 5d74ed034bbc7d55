pippin_folder(USES verification/judge)
