// A layer's pages lie in up to eight buffers (kMostPageBuffers), at the bindings 8 to 15. Devices cannot be
// counted on to index an array of bindings, so an access tests which one it wants. With BUFFERS of 1 no test is left.

#define PAGE_BUFFER(index, access, type, name) \
  layout(binding = index) access buffer name##_block { type name[]; }
#define PAGE_BUFFERS(access, type, name)                                                \
  PAGE_BUFFER(8, access, type, name##0); PAGE_BUFFER(9, access, type, name##1);         \
  PAGE_BUFFER(10, access, type, name##2); PAGE_BUFFER(11, access, type, name##3);       \
  PAGE_BUFFER(12, access, type, name##4); PAGE_BUFFER(13, access, type, name##5);       \
  PAGE_BUFFER(14, access, type, name##6); PAGE_BUFFER(15, access, type, name##7)

// The statement ACTION(name), for the buffer of this number.
#define IN_PAGE_BUFFER(number, ACTION, name)                  \
  if (BUFFERS > 1 && number == 1) { ACTION(name##1); }        \
  else if (BUFFERS > 2 && number == 2) { ACTION(name##2); }   \
  else if (BUFFERS > 3 && number == 3) { ACTION(name##3); }   \
  else if (BUFFERS > 4 && number == 4) { ACTION(name##4); }   \
  else if (BUFFERS > 5 && number == 5) { ACTION(name##5); }   \
  else if (BUFFERS > 6 && number == 6) { ACTION(name##6); }   \
  else if (BUFFERS > 7 && number == 7) { ACTION(name##7); }   \
  else { ACTION(name##0); }

// These define load_NAME(number, index) and store_NAME(number, index, value).
#define LOAD_FROM(name) value = name[index]
#define PAGE_LOADER(type, name) \
  type load_##name(uint number, uint index) { type value; IN_PAGE_BUFFER(number, LOAD_FROM, name) return value; }
#define STORE_INTO(name) name[index] = value
#define PAGE_STORER(type, name) \
  void store_##name(uint number, uint index, type value) { IN_PAGE_BUFFER(number, STORE_INTO, name) }
