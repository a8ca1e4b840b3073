// client [NAME...]: registers a dma-buf through each way of binding the call, and then looks up the names.
// It leaks the MRs. LIBRARY is the soname of library.c. With -DIMPORTS_NEW_CALLS it also links to calls that
// rdmasan cannot know.
#include <dlfcn.h>
#include <infiniband/verbs.h>

#ifndef LIBRARY
#define LIBRARY "libmlx5.so.1"
#endif

typedef struct ibv_mr* Register(struct ibv_pd*, uint64_t, size_t, uint64_t, int, int, int);
Register mlx5dv_reg_dmabuf_mr;
int mlx5dv_reserved_qpn_alloc(void), mlx5dv_create_widget(void), mlx5dv_query_widget(void),
    mlx5dv_widget_free(void);

int rdma_create_own_thing(void) { return 0; }

int main(int argc, char** argv) {
  struct ibv_pd* pd = ibv_alloc_pd(ibv_open_device(ibv_get_device_list(NULL)[0]));
  void* library = dlopen(LIBRARY, RTLD_NOW);
  Register* ways[] = {mlx5dv_reg_dmabuf_mr, (Register*)dlsym(library, "mlx5dv_reg_dmabuf_mr"),
                      (Register*)dlvsym(library, "mlx5dv_reg_dmabuf_mr", "MLX5_1.25")};
  for (int i = 0; i < 3; ++i) ways[i](pd, 1, 4096, 3, 4, 5, 70 + i);
  for (int i = 1; i < argc; ++i) (void)dlsym(RTLD_DEFAULT, argv[i]);
#ifdef IMPORTS_NEW_CALLS
  mlx5dv_create_widget();
  mlx5dv_widget_free();
#endif
  return mlx5dv_query_widget() + mlx5dv_reserved_qpn_alloc();
}
