pippin_folder(USES formats/coreml/detector targets)
