model:
  pe: none
