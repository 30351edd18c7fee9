"""A few French words in Hunspell's form, which stand in for the dictionary that is downloaded."""

AFF = """FLAG long
SFX S. Y 1
SFX S. 0 s/D' [^sxz]
SFX F. Y 3
SFX F. 0 s .
SFX F. 0 e .
SFX F. 0 es .
SFX a0 Y 9
SFX a0 er e er
SFX a0 er es er
SFX a0 er ent er
SFX a0 er ez er
SFX a0 er é er
SFX a0 er ée er
SFX a0 er és er
SFX a0 er ait er
SFX a0 er aient er
PFX D' Y 1
PFX D' 0 d' .
"""
INVARIABLE = "le la les un une des de dans il ils a à sa ça son sont est et pour pas ne que peut peut-être être France"
NOUNS = "vache herbe chaussure rouge renard forêt poule hiver étude œuf île gare pomme hôpital dune ami"
VERBS = "manger acheter marcher habiter"
ENTRIES = [*INVARIABLE.split(), *(f"{noun}/S." for noun in NOUNS.split()), *(f"{verb}/a0" for verb in VERBS.split())]
ENTRIES += ["parti/F.", "petit/F.", "difficile/S.D'"]
DIC = "\n".join([str(len(ENTRIES)), *ENTRIES])
