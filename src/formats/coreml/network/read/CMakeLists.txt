pippin_folder(USES formats/coreml/formulas formats/coreml/network)
