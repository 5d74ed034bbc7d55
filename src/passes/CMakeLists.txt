pippin_folder(USES ops runtime)
