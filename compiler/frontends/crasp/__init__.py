"""C-RASP, the counting RASP of Yang and Chiang, in the .cr files of github.com/m-hahn/c-rasp."""
