pippin_folder(USES ops wire)
