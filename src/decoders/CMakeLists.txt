pippin_folder(USES sources)
