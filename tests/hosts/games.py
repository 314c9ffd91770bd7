"""Two small games in real windows. Each has a picture in a texture, and draws it in two halves of a frame."""

import moderngl
import numpy as np
import pygame
import pyglet

from tests.hosts import support
from tests.hosts.states import gl

SIZE = (52, 40)
VERTEX = """#version 330
uniform Place { vec4 place; };
out vec2 uv;
void main() {
    uv = vec2(gl_VertexID % 3 == 1, gl_VertexID % 3 == 2);
    gl_Position = vec4(uv * place.xy + place.zw * (gl_VertexID / 3) - 0.9, 0, 1);
}"""
FRAGMENT = "#version 330\nuniform sampler2D T; in vec2 uv; out vec4 colour; void main() { colour = texture(T, uv); }"


class Pygame:
    """It binds everything once, so its second draw relies on all that staying as it was."""

    def __init__(self, compatibility=False, samples=0):
        pygame.display.init()
        profile = pygame.GL_CONTEXT_PROFILE_COMPATIBILITY if compatibility else pygame.GL_CONTEXT_PROFILE_CORE
        pygame.display.gl_set_attribute(pygame.GL_CONTEXT_MAJOR_VERSION, 3)
        pygame.display.gl_set_attribute(pygame.GL_CONTEXT_MINOR_VERSION, 3)
        pygame.display.gl_set_attribute(pygame.GL_CONTEXT_PROFILE_MASK, profile)
        pygame.display.gl_set_attribute(pygame.GL_STENCIL_SIZE, 8)
        pygame.display.gl_set_attribute(pygame.GL_MULTISAMPLESAMPLES, samples)
        self.resize(SIZE)
        moderngl.init_context()
        self.context = moderngl.get_context()
        gl.glDisable(gl.GL_PRIMITIVE_RESTART)
        gl.glDisable(gl.GL_TEXTURE_CUBE_MAP_SEAMLESS)
        self.texture = support.upload(self.context, support.picture(4))
        self._place = self.context.buffer(np.float32([0] * 64 + [1.2, 1.5, 0.5, 0.3]))
        self._place.bind_to_uniform_block(0, offset=256, size=16)
        self._triangles = self.context.vertex_array(self.context.program(VERTEX, FRAGMENT), [])
        self.bind()

    def bind(self):
        self.texture.use(0)
        self._triangles.render(vertices=0)

    def draw(self, half):
        gl.glDrawArrays(gl.GL_TRIANGLES, 3 * half, 3)

    def read(self, texture):
        return support.download(texture)

    def resize(self, size):
        pygame.display.set_mode(size, pygame.OPENGL | pygame.DOUBLEBUF | pygame.RESIZABLE)
        gl.glViewport(0, 0, *size)

    def flip(self):
        pygame.event.pump()
        pygame.display.flip()

    def close(self):
        pygame.display.quit()


class Pyglet:
    def __init__(self, compatibility=False, samples=0):
        version = {"major_version": 3, "minor_version": 0 if compatibility else 3}
        config = pyglet.gl.Config(
            double_buffer=True, depth_size=24, stencil_size=8, sample_buffers=samples > 0, samples=samples, **version
        )
        self.window = pyglet.window.Window(*SIZE, config=config, resizable=True, vsync=False)
        self.flip()
        self.texture = self.upload(support.picture(4))
        self._halves = (
            pyglet.shapes.Circle(15, 15, 12, color=(200, 90, 30, 180)),
            pyglet.sprite.Sprite(self.texture, 20),
        )

    @staticmethod
    def upload(pixels):
        return pyglet.image.ImageData(*pixels.shape[1::-1], "RGBA", pixels[::-1].tobytes()).get_texture()

    def bind(self):
        pass

    def draw(self, half):
        self._halves[half].draw()

    def read(self, texture):
        data = texture.get_image_data().get_bytes("RGBA", 4 * texture.width)
        return np.frombuffer(data, np.uint8).reshape(texture.height, texture.width, 4)[::-1]

    def resize(self, size):
        self.window.set_size(*size)

    def flip(self):
        self.window.flip()
        self.window.dispatch_events()

    def close(self):
        self.window.close()


GAMES = {"pygame": Pygame, "pyglet": Pyglet}
