echo converting
