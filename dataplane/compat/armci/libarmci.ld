INPUT(libarmci-farside.so)
