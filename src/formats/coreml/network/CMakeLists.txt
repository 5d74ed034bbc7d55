pippin_folder(USES formats/coreml/container)
