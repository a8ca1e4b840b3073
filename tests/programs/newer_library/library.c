// Stands in for a libmlx5 from the future. It has calls that rdmasan knows, and calls that it cannot know.
#include <infiniband/verbs.h>
#include <stdio.h>

struct ibv_mr* mlx5dv_reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                                    int access, int mlx5_access) {
  static struct ibv_mr mr;
  mr = (struct ibv_mr){.context = pd->context, .pd = pd, .length = length};
  printf("%lu %zu %lu %d %d %d\n", offset, length, iova, fd, access, mlx5_access);
  return &mr;
}

int mlx5dv_reserved_qpn_alloc(void) { return 0; }
int mlx5dv_create_widget(void) { return 0; }
int mlx5dv_query_widget(void) { return 0; }
int mlx5dv_widget_free(void) { return 0; }
int mlx5dv_create_gadget(void) { return 0; }
