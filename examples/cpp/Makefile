# After eval "$(ipupy sdk)", run: make && ./heat && ./layer
CXXFLAGS ?= -std=c++11 -O1 -Wall -Wextra

.PHONY: all clean
all: heat layer

heat: LDLIBS = -lpoplar
heat: | heat_codelets.gp
layer: LDLIBS = -lpoplar -lpoputil -lpopops -lpoplin -lpopnn

%.gp: %.cpp
	popc -O3 --target=ipu2 $< -o $@

clean:
	$(RM) heat layer *.gp
