pippin_folder(USES formats/coreml/limits formats/coreml/program)
