pippin_folder(USES formats/coreai/read formats/coreai/write targets targets/coreml)
